"""DATA OUTPUT: the textbook training loop, on batches that are ready in memory. Prints each epoch's loss."""

import json
import math
import sys
from pathlib import Path

import torch

from benchmarks.neighbour_peers import peer_chamfer
from pcgen import create_model

from .networks import clouds_and_codes, shown, textbook

data, output = torch.load(sys.argv[1], mmap=True), Path(sys.argv[2])
config, val = data["config"], data["val"]
output.mkdir()
torch.manual_seed(config["seed_everything"])
model = textbook(create_model(**config["model"]))
rate, decay = config["optimizer"]["lr"], config["optimizer"]["weight_decay"]
optimizer = torch.optim.AdamW(
    [each for each in model.parameters() if each.requires_grad], rate, weight_decay=decay
)
steps = sum(map(len, data["epochs"]))
schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: data["factors"][min(step, steps - 1)])
best, means = math.inf, []
for epoch, batches in enumerate(data["epochs"], 1):
    model.train()
    total = 0.0
    for batch in batches:
        optimizer.zero_grad()
        points = model(shown(batch["image"], config["task"]["train_points"])).points
        (loss := peer_chamfer(points, batch["truth"]).mean()).backward()
        optimizer.step()
        schedule.step()
        total += loss.item()
    means.append(total / len(batches))
    if epoch % config["trainer"]["check_val_every_n_epoch"] == 0:
        points, _ = clouds_and_codes(model.eval(), val["image"], val["truth"].shape[1])
        if (score := peer_chamfer(points, val["truth"]).mean().item()) < best:
            best = score
            torch.save(model.state_dict(), output / "best.pt")
torch.save([model.state_dict(), optimizer.state_dict()], output / "last.pt")
print(json.dumps(means))
