"""What all the forests share."""

from typing import Any

import numpy as np

from powerstudy.analysis.problem import Floats

# More rows than this add little to one tree, and would make its cost grow faster than the table.
MOST_ROWS_PER_TREE = 5000


def row_sampling(rows: int) -> dict[str, Any]:
    """A forest's parameters for training on this many rows."""
    return {"bootstrap": True, "max_samples": MOST_ROWS_PER_TREE} if rows > MOST_ROWS_PER_TREE else {}


def tree_votes(forest: Any, inputs: np.ndarray) -> Floats:
    """A column per tree, from float32 inputs. The forest's own `predict` takes longer to start its jobs."""
    return np.column_stack([tree.predict(inputs, check_input=False) for tree in forest])
