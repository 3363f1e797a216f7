import subprocess
import sys
from pathlib import Path


def test_the_op_reference_is_up_to_date():
    # In a process of its own, since other tests define ops and register rules.
    command = [sys.executable, "-m", "docs.generate_ops", "--check"]
    root = Path(__file__).parent.parent
    result = subprocess.run(command, capture_output=True, text=True, cwd=root, check=False)
    assert result.returncode == 0, result.stderr
