"""Starting Spark for a job, and showing its progress."""

import contextlib
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from typing import Any

from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession
lazy from sedona.spark import SedonaContext

from flowatlas.errors import UserError, require
from flowatlas.report import say
from flowatlas.spark import runtime
from flowatlas.spark.parcels import user_errors

_PROGRESS_EVERY_S = 10
_HAS_SEDONA = "spark.flowatlas.hasSedona"

# Each applies only where the user has not set it.
_DEFAULTS = {
    # One row is a parcel of up to many megabytes, so batches of thousands of rows would not fit.
    "spark.sql.inMemoryColumnarStorage.batchSize": "8",
    "spark.sql.inMemoryColumnarStorage.compressed": "false",
    "spark.sql.execution.arrow.maxBytesPerBatch": "16m",
    # Tasks are sized by their work in Python, of which their bytes say little.
    "spark.sql.adaptive.enabled": "false",
    "spark.buffer.size": "1048576",
    # Python workers reuse the memory of large arrays, rather than asking the system for each afresh.
    "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(1 << 25),
    "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(1 << 28),
}
_LOCAL_DEFAULTS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    # Nothing crosses a network, and packed coordinates hardly compress.
    "spark.shuffle.compress": "false",
    "spark.shuffle.checksum.enabled": "false",
}


@contextlib.contextmanager
def spark_session(job: str) -> Iterator[SparkSession]:
    """A session for one job. The master and settings from spark-submit hold; without it, Spark runs locally.

    A session that was already running is used as it is, and left running.
    """
    running = SparkSession.getActiveSession()
    spark = running or _start(job)
    done = threading.Event()
    watcher = threading.Thread(target=_show_progress, args=(spark.sparkContext, done), daemon=True)
    watcher.start()
    try:
        with user_errors():
            yield spark
    finally:
        done.set()
        watcher.join()
        if running is None:
            spark.stop()


def _start(job: str) -> SparkSession:
    launch = SparkConf(loadDefaults=False)
    if "PYSPARK_GATEWAY_PORT" not in os.environ:  # spark-submit has not started a JVM for us
        os.environ["JAVA_HOME"] = str(runtime.find_java())
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        launch.set("spark.ui.showConsoleProgress", "false")
        if not runtime.has_sedona_jar():
            launch.set("spark.jars.packages", runtime.SEDONA_PACKAGE)
            launch.set("spark.driver.memory", runtime.DRIVER_MEMORY)
    # Only a running JVM can tell what spark-submit was given.
    SparkContext._ensure_initialized(conf=launch)
    java = int(SparkContext._jvm.System.getProperty("java.specification.version"))  # type: ignore[union-attr]
    require(java in runtime.JAVA_VERSIONS, f"Spark is running on Java {java}. {runtime.JAVA_ADVICE}")

    conf = SparkConf()
    local = conf.get("spark.master", "local").startswith("local")
    for key, value in (_DEFAULTS | _LOCAL_DEFAULTS if local else _DEFAULTS).items():
        conf.setIfMissing(key, value)
    if local:
        with contextlib.suppress(Py4JError):  # other JVMs than HotSpot
            _compile_lightly(SparkContext._gateway)
    if conf.get("spark.app.name", "").endswith((".py", "pyspark-shell")):
        conf.setAppName(f"flowatlas {job}")
    spark = SparkSession.builder.config(conf=conf).getOrCreate()
    if local and not conf.contains("spark.log.level"):
        # Every failure reaches the user as an exception; Spark would print its stack trace first.
        spark.sparkContext.setLogLevel("OFF")
    return spark


def _compile_lightly(gateway: Any) -> None:
    """Turn off HotSpot's optimising compiler, which would take a core from a JVM that only moves bytes."""
    jvm = gateway.jvm

    def array(kind: Any, *items: Any) -> Any:
        values = gateway.new_array(kind, len(items))
        values[:] = items
        return values

    # The server's own class is closed to Py4J, so the call goes through its interface.
    interface = jvm.Class.forName("javax.management.MBeanServer")
    invoke = next(method for method in interface.getMethods() if method.getName() == "invoke")
    server = jvm.java.lang.management.ManagementFactory.getPlatformMBeanServer()
    commands = jvm.javax.management.ObjectName("com.sun.management:type=DiagnosticCommand")
    with tempfile.NamedTemporaryFile("w", suffix=".json") as directives:
        print('[{match: "*.*", c2: {Exclude: true}}]', file=directives, flush=True)
        arguments = array(jvm.Object, array(jvm.String, directives.name))
        signature = array(jvm.String, "[Ljava.lang.String;")
        invoke.invoke(server, array(jvm.Object, commands, "compilerDirectivesAdd", arguments, signature))


def enable_sedona(spark: SparkSession) -> None:
    """Register Sedona's functions and joins in a session."""
    if spark.conf.get(_HAS_SEDONA, None):
        return
    try:
        SedonaContext.create(spark)
    except TypeError:  # Py4J's way to say that a class is missing
        raise UserError(
            f"Spark cannot find Sedona. Run flowatlas setup, or add --packages {runtime.SEDONA_PACKAGE} "
            "to spark-submit."
        ) from None
    spark.conf.set(_HAS_SEDONA, "true")


def _show_progress(context: SparkContext, done: threading.Event) -> None:
    tracker = context.statusTracker()
    while not done.wait(_PROGRESS_EVERY_S):
        for stage in filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds())):
            say(f"  {stage.numCompletedTasks} of {stage.numTasks} tasks done in Spark stage {stage.stageId}")
