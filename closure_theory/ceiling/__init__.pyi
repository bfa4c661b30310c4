from .allocation import Allocation as Allocation
from .flow import gradient_flow as gradient_flow
from .flow_result import GradientFlow as GradientFlow
from .from_data import predict_allocation_from_data as predict_allocation_from_data
from .predict import predict_allocation as predict_allocation
from .regression import ReducedRankRegression as ReducedRankRegression
from .regression import reduced_rank_regression as reduced_rank_regression
