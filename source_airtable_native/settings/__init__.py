"""The settings: their models, their validators, and the values that they are made of."""
