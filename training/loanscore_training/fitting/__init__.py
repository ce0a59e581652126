"""Search, fit and calibrate the models, and choose the champion."""
