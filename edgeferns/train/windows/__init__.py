"""Training on windows: propose features, and train on those that are worth their cost."""

from edgeferns.train.windows.candidates import candidate_window, describe_windows
from edgeferns.train.windows.choice import worthwhile
from edgeferns.train.windows.fit import fit_windows, with_window

__all__ = ["candidate_window", "describe_windows", "fit_windows", "with_window", "worthwhile"]
