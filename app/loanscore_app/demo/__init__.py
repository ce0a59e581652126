"""The demo: a version that is trained on a simulated book, and a past for its console."""
