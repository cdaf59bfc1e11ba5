"""A scorer with several templates for each subject, such as one for each pose.

baseline run -d DATA -c light --scorer examples/several_templates.py:SeveralTemplates,most=3
"""

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.preprocessing import normalize


class SeveralTemplates:
    """Splits each subject's faces into at most `most` groups. A probe gets the cosine to the nearest group's mean."""

    def __init__(self, most=3):
        self.most = most

    def fit(self, gallery):
        subjects = np.unique(gallery.subjects[gallery.subjects >= 0])
        means = [self.group_means(normalize(gallery.features[gallery.subjects == subject])) for subject in subjects]
        starts = np.cumsum([0] + [len(own) for own in means[:-1]])  # where each subject's templates begin
        return {"subjects": subjects, "templates": normalize(np.concatenate(means)), "starts": starts}

    def group_means(self, features):
        if len(features) <= self.most:
            return features
        groups = AgglomerativeClustering(self.most).fit_predict(features)
        return np.stack([features[groups == group].mean(0) for group in range(self.most)])

    def score(self, fitted, faces):
        cosines = normalize(faces.features) @ fitted["templates"].T
        return np.maximum.reduceat(cosines, fitted["starts"], axis=1)
