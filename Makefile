# Needs a GPU, the dev extra, and a CUDA build of PyTorch.
.PHONY: test-gpu
test-gpu:
	CROTON_TEST_DEVICE=cuda python -m pytest -q -n 4 tests/cuda
	CROTON_TF32=0 croton bench steps kmeans-assign gemm:m=4096,k=4096,n=4096 --device cuda --peers torch
