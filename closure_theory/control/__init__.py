"""World models in closed loop: rollouts, planning, evaluation, and what passive training can reach."""
