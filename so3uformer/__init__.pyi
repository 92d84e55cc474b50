from .classes import INDOOR_CLASSES as INDOOR_CLASSES
from .classes import UNLABELLED as UNLABELLED
from .datasets.images import Panorama as Panorama
from .datasets.images import read_panorama as read_panorama
from .datasets.images import sample_panoramas as sample_panoramas
