from .classes import INDOOR_CLASSES as INDOOR_CLASSES
from .classes import UNLABELLED as UNLABELLED
