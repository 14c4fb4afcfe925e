//! Kaldi data directories and JSONL manifests.
