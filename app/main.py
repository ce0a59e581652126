"""Lets `uvicorn app.main:app` serve from a checkout. The wheel leaves this file out."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent))

from loanscore_app.api.application import create_app

app = create_app()
