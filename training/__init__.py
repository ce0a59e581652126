"""The offline pipeline. It begins at `training.pipeline.train`."""
