"""Training TRNet on stored samples, and scoring it as the paper's Table 2 does."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from flowatlas.patterns import classes
from flowatlas.patterns.decision import class_probabilities
from flowatlas.patterns.model import Model
from flowatlas.patterns.training.recipe import Recipe
from flowatlas.patterns.training.samples import epoch
from flowatlas.patterns.trnet import Classifier, TRNet

_PEAK_LEARNING_RATE = 4e-3
# Keeps the regular classifier from being certain about background, which would overrule the binary one.
_SMOOTHING = 0.03
_OVERLAID = 4


def fit(recipe: Recipe, folder: str, train_samples: int, say: Callable[[str], None]) -> Model:
    """Train on `folder/train`, and score the last epoch's weights on `folder/test`.

    The classifiers share each batch but no weight. The paper's recipe also trains its comparison, a single
    classifier for all classes and "other", which is scored and then dropped.
    """
    torch.manual_seed(recipe.seed)
    torch.set_num_threads(
        1
    )  # more hardly help so small a network, and the weights would depend on their number
    torch.set_flush_denormal(True)  # tiny gradients otherwise slow the late epochs severalfold
    names = (*classes.PATTERNS, *recipe.drawings)
    size, paper = recipe.architecture.size, recipe.name == "paper"
    net = TRNet(recipe.architecture, len(names))
    if recipe.start:
        _start_from(net, recipe.start)
    single = Classifier(recipe.architecture, len(names) + 1) if paper else None
    trained = nn.ModuleList([net, single] if single else [net]).to(memory_format=torch.channels_last)

    optimiser = (
        torch.optim.Adadelta(trained.parameters(), rho=0.95)
        if paper
        else torch.optim.AdamW(trained.parameters())
    )
    peak, done = (1.0 if paper else _PEAK_LEARNING_RATE), 0
    for number in range(recipe.epochs):
        total = 0.0
        for counts, answers in epoch(f"{folder}/train", size, recipe.batch, recipe.seed * 1000 + number):
            images, labels = _turned(torch.from_numpy(counts), torch.from_numpy(answers), len(names))
            if paper:  # its 24 seeds of a class are otherwise learnt by heart
                images, labels = _redrawn(images, labels)
            progress = (done := done + len(answers)) / (train_samples * recipe.epochs)
            optimiser.param_groups[0]["lr"] = peak * min(20 * progress, 1.0, 2 * (1 - progress))
            loss = _loss(net, single, images, labels)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            total += loss.item() * len(answers)
        if (number + 1) % -(-recipe.epochs // 20) == 0:
            say(f"  epoch {number + 1} of {recipe.epochs}: loss {total / train_samples:.4f}")

    record = {"recipe": recipe.name, "seed": recipe.seed, "scenes": recipe.scenes, "epochs": recipe.epochs}
    scores = _scores(net, single, f"{folder}/test", size)
    weights = {name: values.contiguous().numpy() for name, values in net.state_dict().items()}
    return Model(
        recipe.architecture,
        names,
        recipe.drawings,
        weights,
        record | {"train_samples": train_samples} | scores,
    )


def _loss(net: TRNet, single: Classifier | None, images: Tensor, labels: Tensor) -> Tensor:
    """Equation 11 for each classifier. The regular one never sees "other"."""
    other = labels == classes.OTHER
    loss = cross_entropy(net.binary(images), other.long())
    if not other.all():
        loss = loss + cross_entropy(net.regular(images[~other]), labels[~other], label_smoothing=_SMOOTHING)
    if single:
        logits = single(images)
        loss = loss + cross_entropy(logits, labels % logits.shape[1])
    return loss


def _turned(images: Tensor, labels: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """A batch after a random number of quarter turns and, half the time, in a mirror."""
    size = images.shape[-1]
    # Channels run north to south, and rows south to north, so a turn goes opposite ways on the two.
    cells = images.unflatten(1, (3, 3))
    turns = int(torch.randint(4, ()))
    cells = cells.rot90(turns, (3, 4)).rot90(-turns, (1, 2))
    if count == classes.BUILT_IN and torch.rand(()) < 0.5:  # a drawing's mirror image has no known class
        cells = cells.flip(2, 4)
        labels = torch.tensor([*classes.MIRRORED, classes.OTHER])[labels]
    return cells.reshape(-1, 9, size, size).contiguous(memory_format=torch.channels_last), labels


def _redrawn(images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """A batch as if other trips had drawn it, and more noise: patterns laid over each other at random."""
    cells = images.permute(0, 2, 3, 1)
    regular = cells[labels != classes.OTHER]
    if len(regular) > 0:
        size, extra = cells.shape[1], len(labels) // 8
        noise = torch.zeros_like(cells[:extra])
        for _ in range(_OVERLAID):
            layer = regular[torch.randint(len(regular), (extra,))]
            shift = torch.randint(-size // 4, size // 4 + 1, (2,)).tolist()
            noise += (layer / layer.amax(dim=(1, 2, 3), keepdim=True)).roll(shift, (1, 2))
        cells, labels = torch.cat([cells, noise]), torch.cat([labels, torch.full((extra,), classes.OTHER)])
    flat = cells.flatten().clone()
    used = torch.from_numpy(np.flatnonzero(flat.numpy() > 0))
    flat[used] *= torch.rand(len(used)).mul(16).sub(2).clamp(min=0)
    return flat.view(cells.shape).permute(0, 3, 1, 2), labels


def _start_from(net: TRNet, model: Model) -> None:
    """Copy a model's weights. The outputs for further classes keep their random start."""
    for name, values in net.state_dict().items():
        values[: len(model.weights[name])] = torch.tensor(model.weights[name])


@torch.no_grad()
def _scores(net: TRNet, single: Classifier | None, folder: str, size: int) -> dict[str, object]:
    """Equation 12 for each classifier, and for both ways to combine the two."""
    hits: dict[str, list[np.ndarray]] = {}
    for counts, labels in epoch(folder, size, 256, 0):
        images = torch.from_numpy(counts)
        binary, regular = (probabilities.numpy() for probabilities in net(images))
        other = labels == classes.OTHER
        truth = labels % (regular.shape[1] + 1)
        results = {"binary": binary.argmax(1) == other, "regular": (regular.argmax(1) == labels)[~other]}
        for decision in ("algorithm_2", "joint"):
            results[decision] = class_probabilities(binary, regular, decision).argmax(1) == truth
        if single:
            results["single"] = single(images).argmax(1).numpy() == truth
        for name, values in results.items():
            hits.setdefault(name, []).append(values)
    accuracy = {name: round(float(np.concatenate(values).mean()), 4) for name, values in hits.items()}
    return {"test_samples": sum(map(len, hits["binary"])), "accuracy": accuracy}
