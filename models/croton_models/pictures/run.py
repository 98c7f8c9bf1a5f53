"""Choosing the pictures that fit a trained model, and computing what they show."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

import croton
from croton.tensor.shared_randomstreams import RandomStreams
from croton_models.autoencoder import Autoencoder
from croton_models.data import Dataset, Examples
from croton_models.data.targets import Classes
from croton_models.dictionaries.layers import PatchCodes
from croton_models.layers import Conv
from croton_models.model import Model
from croton_models.pictures import charts, mosaics
from croton_models.pictures.canvas import save
from croton_models.run_folder import RunFolder

SHOWN = 12
MOST_ATOMS = 450
FEW_ROWS = "FAST_COMPILE"  # Compiling would take longer than interpreting a dozen rows.


def draw_run(model: Model, data: Dataset, metrics: dict, folder: RunFolder) -> None:
    for name, figure in figures(model, data, metrics):
        save(figure, folder.pictures[name])


def draw_features(
    encoder: PatchCodes, linear: Model, encoded: Dataset, metrics: dict, folder: RunFolder
) -> None:
    tiles = encoder.dictionary.get_value().reshape(encoder.atoms, -1, encoder.size, encoder.size)
    split, examples = _held_out(encoded)
    for name, figure in [
        ("dictionary", mosaics.filters(tiles, "the dictionary", MOST_ATOMS)),
        ("curves", charts.curves(metrics)),
        _outcome(linear, examples, split),
    ]:
        save(figure, folder.pictures[name])


def figures(model: Model, data: Dataset, metrics: dict) -> Iterator[tuple[str, Figure]]:
    split, examples = _held_out(data)
    yield "curves", charts.curves(metrics)
    if model.target is not None:
        yield _outcome(model, examples, split)

    layers = model.network.layers
    depth, first = next((depth, layer) for depth, layer in enumerate(layers) if layer.params)
    weights = first.variables["w"].get_value()
    shape = model.features.shape
    if len(shape) == 1:
        labels = model.target.labels if isinstance(model.target, Classes) else ()
        units = labels if first is layers[-1] else ()
        yield "filters", charts.input_weights(weights, model.features.feature_names, units)
        return
    # Convolution flips its filters, so they are flipped here to show what excites them.
    tiles = weights[..., ::-1, ::-1] if isinstance(first, Conv) else weights.T.reshape(-1, *shape)
    yield "filters", mosaics.filters(tiles, "filters of the first layer")

    # At random, because a test folder comes sorted by class.
    sample = examples.inputs[np.random.default_rng(0).permutation(len(examples))[:SHOWN]]
    if isinstance(first, Conv):
        yield "feature_maps", _feature_maps(model, sample[:1])
    if isinstance(first, Autoencoder):
        clean = model.network(croton.shared(sample), depth=depth)
        corrupted = first.corrupt(clean, RandomStreams(1))
        rebuilt = first.decode(first(corrupted)).reshape(sample.shape)
        images = croton.function([], [clean, corrupted, rebuilt], mode=FEW_ROWS)()
        names = ["inputs", f"corrupted by {first.corruption:.0%}", "reconstructed"]
        yield "reconstructions", mosaics.reconstructions(dict(zip(names, images, strict=True)))


def _held_out(data: Dataset) -> tuple[str, Examples]:
    split, examples = ("test", data.test) if data.test else ("validation", data.valid)
    assert examples is not None
    return split, examples


def _outcome(model: Model, examples: Examples, split: str) -> tuple[str, Figure]:
    assert model.target is not None and examples.targets is not None
    outputs = model.forward(examples.inputs)
    if isinstance(model.target, Classes):
        labels = model.target.labels
        return "confusion", charts.confusion(examples.targets, outputs.argmax(1), labels, split)
    truth, predicted = model.target.decode(examples.targets), model.target.decode(outputs)
    return "predictions", charts.predictions(truth, predicted, split)


def _feature_maps(model: Model, image: np.ndarray) -> Figure:
    x, network = croton.shared(image), model.network
    responses = [
        network(x, depth=depth)[0]
        for depth, layer in enumerate(network.layers, start=1)
        if isinstance(layer, Conv)
    ]
    return mosaics.feature_maps(image[0], croton.function([], responses, mode=FEW_ROWS)())
