"""A family with two linear predictors, defined outside the package: mgcv's gaulss."""

from dataclasses import dataclass

import numpy as np

from rstylemodels._families.links import Link, as_link
from rstylemodels._families.multi_predictor import MultiPredictorFamily


@dataclass(frozen=True)
class LogB(Link):
    """For the precision 1 / sd, where sd = b + exp(eta)."""

    b: float

    def linkfun(self, mu):
        return np.log(1 / mu - self.b)

    def linkinv(self, eta):
        return 1 / (self.b + np.exp(eta))

    def mu_eta(self, eta, mu):
        return -np.exp(eta) * mu**2

    def relative_derivatives(self, eta, mu):
        raise NotImplementedError  # only a family with one linear predictor asks for them


@dataclass(frozen=True, repr=False)
class LocationScale(MultiPredictorFamily, kind="test_location_scale"):
    b: float = 0.01  # the least standard deviation
    family = "gaulss"
    is_density = True

    @property
    def links(self):
        return {"mean": as_link("identity"), "precision": LogB("logb", self.b)}

    def derivatives(self, y, eta):
        sd = self.b + np.exp(eta[1])
        z = (y - eta[0]) / sd
        slope = np.exp(eta[1]) / sd  # of log(sd)
        log_likelihood = -(z**2) / 2 - np.log(sd * np.sqrt(2 * np.pi))
        score = [z / sd, (z**2 - 1) * slope]
        mixed = -2 * z * slope / sd
        by_scale = (z**2 - 1) * slope * (1 - slope) - 2 * (z * slope) ** 2
        return log_likelihood, np.array(score), np.array([[-1 / sd**2, mixed], [mixed, by_scale]])

    def starting_values(self, response):
        return np.array([response.mean, np.log(response.y.std())])

    def mean(self, eta):
        return eta[0]

    def residuals(self, y, eta, kind):
        return (y - eta[0]) / (self.b + np.exp(eta[1]))

    def null_deviance(self, response, eta):
        return response.weights @ self.residuals(response.y, [response.mean, eta[1]], "") ** 2
