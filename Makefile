# Needs a GPU, the dev extra, and a CUDA build of PyTorch.
.PHONY: test-gpu
test-gpu:
	CROTON_TEST_DEVICE=cuda python -m pytest -q -n 4 tests/cuda
	python benchmarks/gpu.py
	python benchmarks/gpu.py --tf32
