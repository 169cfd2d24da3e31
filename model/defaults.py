"""What users get unless they ask otherwise. They stand apart so that `--help` can show them and load little else."""

DEFAULT_MAX_ERROR = 0.05
DEFAULT_TUNING_S = 120.0
DEFAULT_PROMPT_TOKENS, DEFAULT_NEW_TOKENS = 128, 32
DEFAULT_STEPS = 20
DEFAULT_CACHE_GB = 20
"""The most that another machine keeps of the models that were copied to it."""
