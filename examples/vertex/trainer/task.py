"""Fits a small network to made-up data, on a GPU if there is one."""

import argparse
import os
from pathlib import Path

import torch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    steps = parser.parse_args().steps

    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(16, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1))
    optimizer = torch.optim.Adam(model.to(device).parameters(), lr=0.01)
    for step in range(1, steps + 1):
        inputs = torch.randn(256, 16, device=device)
        loss = torch.nn.functional.mse_loss(model(inputs), inputs.mean(1, keepdim=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step in (1, steps) or step % 100 == 0:
            print(f"step {step}/{steps} loss {loss.item():.5f}")
    torch.save(model.state_dict(), Path(os.environ["MUSTER_OUTPUT_DIR"]) / "model.pt")


if __name__ == "__main__":
    main()
