"""The published LeNet recipe on PyTorch's DistributedDataParallel, with one thread a rank.

    python lenet_in_ddp.py MNIST_FOLDER RANKS EPOCHS

Like `croton train`, it splits each batch of 500, and the validation after each epoch.
"""

import gzip
import os
import sys
import tempfile
import time
from pathlib import Path

import torch
from torch import distributed, nn

BATCH, RATE, TRAINING_ROWS = 500, 0.1, 50_000


def read(folder: Path, name: str, header: int) -> torch.Tensor:
    content = gzip.decompress((folder / f"train-{name}-ubyte.gz").read_bytes())
    return torch.frombuffer(bytearray(content[header:]), dtype=torch.uint8)


def lenet() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.Tanh()),
        *(nn.Conv2d(20, 50, 5), nn.MaxPool2d(2), nn.Tanh()),
        *(nn.Flatten(), nn.Linear(800, 500), nn.Tanh(), nn.Linear(500, 10)),
    ).to(memory_format=torch.channels_last)


def train(rank: int, ranks: int, folder: Path, epochs: int, meeting: str) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    distributed.init_process_group("gloo", f"file://{meeting}", world_size=ranks, rank=rank)
    images = read(folder, "images-idx3", 16).view(-1, 1, 28, 28) / 256
    labels = read(folder, "labels-idx1", 8).long()
    pairs = zip(images.split(BATCH), labels.split(BATCH), strict=True)
    shares = [(x.tensor_split(ranks)[rank], y.tensor_split(ranks)[rank]) for x, y in pairs]
    steps = TRAINING_ROWS // BATCH
    network = lenet()
    parallel = nn.parallel.DistributedDataParallel(network, gradient_as_bucket_view=True)
    optimiser = torch.optim.SGD(parallel.parameters(), RATE)
    for epoch in range(1, epochs + 1):
        start = time.perf_counter()
        for x, y in shares[:steps]:
            optimiser.zero_grad()
            nn.functional.cross_entropy(parallel(x), y).backward()
            optimiser.step()
        with torch.no_grad():
            wrong = sum((network(x).argmax(1) != y).sum() for x, y in shares[steps:])
        distributed.all_reduce(wrong)
        if rank == 0:
            error, seconds = wrong / (len(labels) - TRAINING_ROWS), time.perf_counter() - start
            print(f"epoch {epoch}: validation error {error:.2%}, {seconds:.2f} s", flush=True)
    distributed.destroy_process_group()


if __name__ == "__main__":
    folder, ranks, epochs = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as scratch:
        torch.multiprocessing.spawn(train, (ranks, folder, epochs, f"{scratch}/meeting"), ranks)
