"""A scorer that trains a small network on the features, with the objectosphere loss of Dhamija et al. (2018).

baseline run -d DATA -c light --scorer examples/objectosphere.py:Objectosphere,steps=300
"""

import numpy as np
import torch
from torch import nn
from torch.nn import functional


def adapter(inputs, hidden, subjects):
    """The last layer has no bias, so a short hidden vector gives every subject a score near zero."""
    return nn.Sequential(nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, subjects, bias=False))


def inputs_of(faces):
    return functional.normalize(torch.tensor(faces.features)) * faces.features.shape[1] ** 0.5


class Objectosphere:
    """Known faces get long hidden vectors and their own class. All others get short ones and no favourite class."""

    def __init__(self, hidden=256, steps=300, radius=5.0, weight=0.01, batch=256):
        self.hidden, self.steps, self.radius, self.weight, self.batch = hidden, steps, radius, weight, batch

    def fit(self, gallery):
        subjects = np.unique(gallery.subjects[gallery.subjects >= 0])
        inputs, known = inputs_of(gallery), torch.tensor(gallery.subjects >= 0)
        classes = torch.tensor(np.searchsorted(subjects, gallery.subjects))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            network = adapter(inputs.shape[1], self.hidden, len(subjects))
            optimizer = torch.optim.AdamW(network.parameters(), lr=1e-3)
            for _ in range(self.steps):
                rows = torch.randint(len(inputs), (self.batch,))
                optimizer.zero_grad()
                self.loss(network, inputs[rows], classes[rows], known[rows]).backward()
                optimizer.step()
        # The weights are stored as plain arrays, under their own names.
        return {"subjects": subjects} | {name: weights.numpy() for name, weights in network.state_dict().items()}

    def loss(self, network, inputs, classes, known):
        hidden = network[:-1](inputs)
        logits, lengths = network[-1](hidden), hidden.norm(dim=1)
        own_class = functional.cross_entropy(logits, classes, reduction="none")
        no_class = -logits.log_softmax(1).mean(1)
        astray = torch.where(known, (self.radius - lengths).relu(), lengths)
        return (torch.where(known, own_class, no_class) + self.weight * astray**2).mean()

    @torch.no_grad()
    def score(self, fitted, faces):
        hidden, inputs = fitted["0.weight"].shape
        network = adapter(inputs, hidden, len(fitted["subjects"]))
        network.load_state_dict({name: torch.tensor(fitted[name]) for name in network.state_dict()})
        return network(inputs_of(faces)).numpy()
