"""The pipeline of `train-trnet`: Spark draws the samples, and the driver trains on them through Petastorm."""

import uuid
from collections.abc import Iterator

from flowatlas import files
from flowatlas.patterns.model import FILE_NAME, Model
from flowatlas.patterns.training import samples
from flowatlas.patterns.training.fit import fit
from flowatlas.patterns.training.recipe import recipe_for
from flowatlas.report import Report, say
from flowatlas.settings import Settings
from flowatlas.spark.parcels import Parcels
from flowatlas.spark.session import spark_session


def run(output: str, settings: Settings) -> Model:
    """Train a model, and store it in the folder `output`."""
    report = Report("train-trnet", settings)
    recipe = recipe_for(settings.trnet)
    shards = samples.shards(recipe)
    files.make_folder(output)
    scratch = f"{output}/samples-{uuid.uuid4().hex}"
    try:
        with spark_session("train-trnet") as spark, report.stage("drawing samples"):
            shared = spark.sparkContext.broadcast(recipe)

            def draw(shard: samples.Shard) -> Iterator[tuple[int, tuple[str, int]]]:
                yield 0, (shard.part, samples.write_shard(shared.value, shard, scratch))

            drawn = Parcels.spread(spark, shards, draw).collect()
        with report.stage("training"):
            model = fit(recipe, scratch, sum(count for part, count in drawn if part == "train"), say)
    finally:
        files.remove(scratch)
    files.write_bytes(f"{output}/{FILE_NAME}", model.to_bytes())
    report.facts["model"] = {"digest": model.digest, "classes": model.classes, **model.record}
    report.write(output)
    return model
