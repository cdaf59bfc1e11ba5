"""dlib's face network as an extractor.

pip install dlib-bin face-recognition-models
baseline run -d DATA --extractor examples/dlib_resnet.py:extractor
"""

from importlib.metadata import distribution

import dlib
import numpy as np

from baseline import AlignedCrop, Extractor, Pixels

# The package is found by path, since importing it fails with a current setuptools.
MODELS = distribution("face-recognition-models").locate_file("face_recognition_models/models")
network = dlib.face_recognition_model_v1(str(MODELS / "dlib_face_recognition_resnet_model_v1.dat"))
# Where MTCNN finds the eyes, the nose and the mouth corners in the 150 x 150 chips that dlib cuts itself.
TEMPLATE = [(46.5, 44), (100.5, 44), (73.5, 78), (50.5, 102), (96.5, 102)]


def describe(crops):
    chips = crops.round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()
    return np.array(network.compute_face_descriptor(list(chips)))


extractor = Extractor(describe, AlignedCrop(150, TEMPLATE), Pixels("RGB"))
