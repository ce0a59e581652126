"""The offline pipeline. It begins at `pipeline.train`."""
