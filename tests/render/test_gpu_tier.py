"""The gpu tier seldom runs. This keeps its code alive, and says nothing of real hardware."""

from pathlib import Path


def test_the_gpu_tier_passes_on_the_simulated_node(boot):
    tier = Path(__file__).parents[1] / "gpu"
    result = boot(count=2).run("pytest", "-p", "no:cacheprovider", tier, check=True)
    assert "skipped" not in result.stdout
