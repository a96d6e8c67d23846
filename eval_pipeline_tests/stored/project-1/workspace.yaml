load_from:
  - python_module: eval_pipeline.definitions
