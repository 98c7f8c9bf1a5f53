"""The engines' names, apart from their code, so that the command line can start without NumPy."""

PEERS = {"numpy": "NumPy", "torch": "PyTorch", "jax": "JAX", "sklearn": "scikit-learn"}
TITLES = {"croton": "croton"} | PEERS
GPU_PEERS = ("torch", "jax")
