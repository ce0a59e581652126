"""Other projects' own clients, unmodified, against /v2."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.books import ROOT, records
from tests.conftest import needs
from tests.running import ADMIN_KEY

pytestmark = pytest.mark.long


@pytest.mark.parametrize("client", ["triton", "triton-json", "kserve", "kserve-json", "mlserver"])
@pytest.mark.parametrize("rows", [1, 60])
def test_a_client_gets_the_answers_of_predict(server, fresh, client, rows):
    python = needs(
        ROOT / f".venv/clients-{'mlserver' if client == 'mlserver' else 'kserve'}/bin/python"
    )
    texts = fresh.select_dtypes(exclude="number").columns
    sent = records(fresh[:rows].fillna(dict.fromkeys(texts, "")))
    command = [
        python,
        Path(__file__).with_name("clients") / "call.py",
        client,
        server.url,
        ADMIN_KEY,
    ]
    done = subprocess.run(command, input=json.dumps(sent), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    outputs, expected = (
        json.loads(done.stdout),
        [server.post("/predict", json=a).json() for a in sent],
    )
    for name in ("probability", "score", "decision"):
        assert outputs[name] == [answer[name] for answer in expected]
    assert (
        server.get(f"/decisions/{outputs['decision_id'][-1]}").json()["score"]
        == expected[-1]["score"]
    )
