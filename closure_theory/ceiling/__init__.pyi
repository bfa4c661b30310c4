from .allocation import Allocation as Allocation
from .predict import predict_allocation as predict_allocation
