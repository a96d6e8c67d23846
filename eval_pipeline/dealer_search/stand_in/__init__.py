"""An offline stand-in for a model. It follows a few general rules, and is there to exercise the pipeline."""
