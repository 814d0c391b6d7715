"""Fits one weight. Each rank's data alone would give 2 or 4, so 3 shows that the gradients were shared."""

import os
import socket

import torch

rank = int(os.environ.get("RANK", os.environ["SLURM_PROCID"]))
size = int(os.environ.get("WORLD_SIZE", os.environ["SLURM_NTASKS"]))
torch.distributed.init_process_group("gloo", rank=rank, world_size=size)
layer = torch.nn.Linear(1, 1, bias=False)
model = torch.nn.parallel.DistributedDataParallel(layer)
optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
for _ in range(50):
    optimizer.zero_grad()
    (model(torch.ones(1)) - (2 + 2 * rank)).square().sum().backward()
    optimizer.step()
print(f"learnt {layer.weight.item():.2f} on {socket.gethostname()} with {size} ranks")
