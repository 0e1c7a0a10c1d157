"""The places that commits can go to. Each implements the engine's `Destination`."""
