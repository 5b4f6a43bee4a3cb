import subprocess
import sys
from pathlib import Path


def test_the_starter_passes_its_own_tests(remit):
    assert "remit run 'new team/team.py'" in remit("init", "new team").stdout.replace("\\", "/")

    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "new team/test_team.py"]
    tested = subprocess.run(command, capture_output=True, text=True, check=False)

    assert "2 passed" in tested.stdout, tested.stdout + tested.stderr


def test_nothing_is_replaced(remit):
    Path("test_team.py").write_text("mine")

    assert "would replace test_team.py" in remit("init", code=2).stderr
    assert "Cannot write to test_team.py" in remit("init", "test_team.py", code=2).stderr
    assert Path("test_team.py").read_text() == "mine"
    assert not Path("team.py").exists()
