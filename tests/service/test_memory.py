"""Free memory under the caps that systemd, containers and `ulimit` set."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from models.examples import Examples
from models.features.registry import FEATURES, WIDTHS
from models.kinds.label.kind import LabelKind
from models.recipe import Recipe
from service import memory, pictures
from service.errors import RefusedError
from service.tasks import footprint
from tests.support.pictures import encoded

MIB = 2**20
V2 = {
    "proc/self/cgroup": "0::/system.slice/elmcam.service",
    "sys/fs/cgroup/system.slice/elmcam.service/memory.max": "max",
    "sys/fs/cgroup/system.slice/elmcam.service/memory.current": 50 * MIB,
    "sys/fs/cgroup/system.slice/memory.max": 100 * MIB,
    "sys/fs/cgroup/system.slice/memory.current": 90 * MIB,
    "sys/fs/cgroup/system.slice/memory.stat": f"anon 1\nactive_file {MIB}\ninactive_file {MIB}",
}
# In a container, the host's path is named, and the group is mounted at the top.
V1 = {
    "proc/self/cgroup": "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": 100 * MIB,
    "sys/fs/cgroup/memory/memory.usage_in_bytes": 90 * MIB,
    "sys/fs/cgroup/memory/memory.stat": f"cache 5\ntotal_inactive_file {2 * MIB}",
}


@pytest.mark.parametrize("files", [V1, V2], ids=["v1", "v2"])
def test_a_cgroup_above_the_process_counts_and_its_cached_files_are_free(tmp_path, files):
    assert memory.free_memory(tmp_path) > 12 * MIB
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert memory.free_memory(tmp_path) == 12 * MIB


@pytest.mark.parametrize("cap", ["--as", "--data"])
def test_a_cap_on_the_process_counts(cap):
    code = "from service.memory import free_for_us as f; n = f(); bytearray(n - 2**21); print(n)"
    command = ["prlimit", f"{cap}={80 * MIB}", sys.executable, "-c", code]
    assert 20 * MIB < int(subprocess.check_output(command)) < 80 * MIB


@pytest.mark.parametrize(
    "given",
    [
        {"features": "edges", "hidden": 1024},
        {"features": "edges", "hidden": 0},
        {"features": "pixels", "learner": "deep-elm", "hidden": 256, "layers": 2},
    ],
    ids=["elm", "ridge", "deep-elm"],
)
def test_a_recipe_needs_about_what_is_reckoned(given):
    def read(indices, names):
        random = np.random.default_rng(indices[0])
        return {name: random.random((len(indices), WIDTHS[name]), np.float32) for name in names}

    recipe, count = Recipe(**given), 500
    labels, keys = [str(n % 3) for n in range(count)], list(map(str, range(count)))
    examples = Examples(
        labels, lambda: np.arange(count), read, keys, lambda some, _, names: read(some, names)
    )
    tracemalloc.start()
    try:
        answering = LabelKind().fit(recipe, FEATURES[recipe.features], examples)
        LabelKind().fit(answering.recipe, FEATURES[recipe.features], examples)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < footprint.needed(recipe, count) < 3 * peak


def test_what_cannot_fit_is_refused_before_it_is_tried(monkeypatch):
    large = Image.new("L", (6000, 6000))
    jpeg, png = encoded(large), encoded(large.convert("1"), "PNG")
    monkeypatch.setattr(memory, "free_memory", lambda: 150 * MIB)
    footprint.check_memory(Recipe())
    for recipe in Recipe(hidden=4096), Recipe(features="cnn", hidden=16):
        with pytest.raises(RefusedError, match="150 MiB are free"):
            footprint.check_memory(recipe)
    assert pictures.decode(jpeg).size == (750, 750)
    monkeypatch.setattr(memory, "free_memory", lambda: 20 * MIB)
    with pytest.raises(RefusedError, match="does not fit in memory"):
        pictures.decode(png)


def test_serving_and_alignment_do_without_the_heavy_libraries():
    code = """if True:
        import sys, numpy, device.cli, device.appliance
        from PIL import Image
        from service.cameras.registration import Edges, estimate
        grey = Image.effect_noise((384, 216), 40)
        edges, usable = Edges(grey), numpy.ones((9, 16), bool)
        assert estimate(edges, grey, numpy.eye(3), edges, usable) is not None
        print(*sys.modules)
    """
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"scipy.linalg", "scipy.ndimage", "scipy.special", "scipy.fft"}
    assert not loaded & {"PIL.ImageFont", "huggingface_hub", "onnx", "requests", "rich"}
