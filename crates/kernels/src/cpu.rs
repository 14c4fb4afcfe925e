//! The choice of instruction set, made at run time.

use std::sync::LazyLock;

#[cfg(target_arch = "aarch64")]
use rten_simd::isa::ArmNeonIsa;
use rten_simd::isa::GenericIsa;
#[cfg(target_arch = "x86_64")]
use rten_simd::isa::{Avx2Isa, Avx512Isa};

/// An instruction set that this machine has. No other can be constructed.
#[derive(Clone, Copy)]
pub struct Cpu(Level);

#[derive(Clone, Copy)]
pub(crate) enum Level {
    Portable(GenericIsa),
    #[cfg(target_arch = "x86_64")]
    Avx2 {
        isa: Avx2Isa,
        vnni: bool,
    },
    /// Always with VNNI.
    #[cfg(target_arch = "x86_64")]
    Avx512 {
        isa: Avx512Isa,
        bf16: bool,
    },
    #[cfg(target_arch = "aarch64")]
    Neon {
        isa: ArmNeonIsa,
        dot: bool,
    },
}

const VARIABLE: &str = "OTOLITH_ISA";

impl Cpu {
    /// Every instruction set that this machine has, slowest first.
    pub fn available() -> Vec<Self> {
        let mut levels = vec![Level::Portable(GenericIsa::new())];
        #[cfg(target_arch = "x86_64")]
        {
            if let Some(isa) = Avx2Isa::new() {
                levels.push(Level::Avx2 { isa, vnni: false });
                levels.extend(is_x86_feature_detected!("avxvnni").then_some(Level::Avx2 { isa, vnni: true }));
            }
            if let Some(isa) = Avx512Isa::new().filter(|_| is_x86_feature_detected!("avx512vnni")) {
                levels.push(Level::Avx512 { isa, bf16: false });
                levels.extend(
                    is_x86_feature_detected!("avx512bf16").then_some(Level::Avx512 { isa, bf16: true }),
                );
            }
        }
        #[cfg(target_arch = "aarch64")]
        if let Some(isa) = ArmNeonIsa::new() {
            levels.push(Level::Neon { isa, dot: false });
            let dot = std::arch::is_aarch64_feature_detected!("dotprod");
            levels.extend(dot.then_some(Level::Neon { isa, dot }));
        }
        levels.into_iter().map(Self).collect()
    }

    /// The instruction set that `OTOLITH_ISA` names, or the fastest if it is not set.
    pub fn requested() -> Result<Self, String> {
        let Some(name) = std::env::var_os(VARIABLE).filter(|name| !name.is_empty()) else {
            return Ok(Self::fastest());
        };
        Self::available().into_iter().find(|cpu| name.eq_ignore_ascii_case(cpu.name())).ok_or_else(|| {
            let names: Vec<_> = Self::available().into_iter().map(Self::name).collect();
            format!("{VARIABLE} is {name:?}; unset it, or choose one that this CPU has: {}", names.join(", "))
        })
    }

    /// The instruction set that this process uses: the one [requested](Self::requested), else the fastest.
    pub fn current() -> Self {
        static CURRENT: LazyLock<Cpu> = LazyLock::new(|| Cpu::requested().unwrap_or_else(|_| Cpu::fastest()));
        *CURRENT
    }

    fn fastest() -> Self {
        Self::available().pop().expect("portable code runs anywhere")
    }

    /// Its name, as `OTOLITH_ISA` takes it.
    pub fn name(self) -> &'static str {
        match self.0 {
            Level::Portable(_) => "portable",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 { vnni, .. } => ["avx2", "avx-vnni"][usize::from(vnni)],
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 { bf16, .. } => ["avx512-vnni", "avx512-bf16"][usize::from(bf16)],
            #[cfg(target_arch = "aarch64")]
            Level::Neon { dot, .. } => ["neon", "neon-dot"][usize::from(dot)],
        }
    }

    /// Whether bf16 products are faster than f32 ones here.
    pub fn has_bf16(self) -> bool {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 { bf16, .. } => bf16,
            _ => false,
        }
    }

    pub(crate) fn level(self) -> Level {
        self.0
    }
}

impl std::fmt::Debug for Cpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(target_arch = "x86_64")]
pub(crate) fn with_avx2<R>(_proof: Avx2Isa, body: impl FnOnce() -> R) -> R {
    #[target_feature(enable = "avx2,fma,f16c")]
    fn run<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
    // SAFETY: an `Avx2Isa` exists only on a CPU with these features.
    unsafe { run(body) }
}

#[cfg(target_arch = "x86_64")]
pub(crate) fn with_avx512<R>(_proof: Avx512Isa, body: impl FnOnce() -> R) -> R {
    #[target_feature(enable = "avx512f,avx512vl,avx512bw,avx512dq,f16c")]
    fn run<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
    // SAFETY: an `Avx512Isa` exists only on a CPU with these features.
    unsafe { run(body) }
}

/// Compiles `$body` once for each vector width, and runs the one for `$cpu`. Only what is
/// `#[inline(always)]` into the body gets the wider instructions; plain loops there vectorise too.
macro_rules! dispatch {
    ($cpu:expr, |$isa:pat_param| $body:expr) => {
        match $cpu.level() {
            $crate::cpu::Level::Portable($isa) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::Level::Avx2 { isa, .. } => $crate::cpu::with_avx2(
                isa,
                #[inline(always)]
                || {
                    let $isa = isa;
                    $body
                },
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::Level::Avx512 { isa, .. } => $crate::cpu::with_avx512(
                isa,
                #[inline(always)]
                || {
                    let $isa = isa;
                    $body
                },
            ),
            #[cfg(target_arch = "aarch64")]
            $crate::cpu::Level::Neon { isa: $isa, .. } => $body,
        }
    };
}
