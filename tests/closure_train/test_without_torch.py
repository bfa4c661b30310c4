import subprocess
import sys


def test_settings_load_without_torch_and_training_names_the_extra():
    code = """
import sys
sys.modules["torch"] = None
from closure_train import sweep, vectors
sweep(vectors(), d=1, seeds=0, workers=1, progress=False)
from closure_train import fit
"""
    lines = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.splitlines()
    assert "1 cell failed" in lines[0]
    assert "fit needs torch" in lines[-1]
    assert all("pip install '.[train]'" in line for line in (lines[0], lines[-1]))
