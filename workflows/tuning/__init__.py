"""Making a model faster on one provider. `tuner.tune` is the workflow."""
