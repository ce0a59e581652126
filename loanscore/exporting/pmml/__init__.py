"""A model as PMML 4.4: a Scorecard with reason codes, or a MiningModel that sums trees."""
