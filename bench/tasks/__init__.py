"""Whole tasks on real servers, for model_run.py and results.py. They and their data are model-written."""
