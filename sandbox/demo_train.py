"""The demo's training program. Each rank reads its shard, trains for two epochs, and resumes from its checkpoint."""

import os
import signal
import time
from pathlib import Path

volume, rank = Path(__file__).parent, int(os.environ["RANK"])
shards = sorted(volume.glob("shard-*.txt"))
samples = shards[rank].read_text().split()
checkpoint = volume / f"{os.environ['JOB_NAME']}-{rank}.ckpt"


def train(epoch: int) -> None:
    checkpoint.write_text(f"rank {rank} has done epoch {epoch}\n")
    print(f"epoch {epoch}: trained on {len(samples)} samples, and saved a checkpoint")


if checkpoint.exists():
    print(f"resuming: {checkpoint.read_text()}", end="")
    # As in real training, no rank goes on until all are back.
    checkpoint.with_suffix(".back").touch()
    while len([*volume.glob(f"{os.environ['JOB_NAME']}-*.back")]) < len(shards):
        time.sleep(0.1)
else:
    train(1)
    # The second epoch lasts until something goes wrong, so the demo is never too late to interrupt it.
    signal.pause()
train(2)
