"""facenet-pytorch's own cascade as a detector, with the settings of the published 2024 baseline.

baseline run -d DATA -c uccs-2024 --detector examples/facenet_mtcnn.py:detector
"""

import numpy as np

from baseline import Builder, Detector
from baseline.detection.stock import facenet_cascade


def build(request):
    cascade = facenet_cascade(min_face_size=40, thresholds=[0.2, 0.2, 0.2], select_largest=False, device=request.device)

    def detect(image):
        if min(image.shape[:2]) < 40:  # facenet-pytorch raises on these
            return None
        corners, scores, landmarks = cascade.detect(image, landmarks=True)
        if corners is None:
            return None
        boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
        sound = (boxes[:, 2:] > 0).all(1)
        return boxes[sound], scores[sound], landmarks[sound]

    return Detector(detect, thread_safe=True, mtcnn_framing=True)


detector = Builder(build)
