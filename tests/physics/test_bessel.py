import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import k1

from discoverlab.physics.bessel import bessel_k1

Z = np.concatenate([np.geomspace(1e-30, 600, 5000), np.linspace(0.01, 8, 5000), np.nextafter(2.0, [0, 2, 3])])


def test_numpy_meets_scipy():
    np.testing.assert_allclose(bessel_k1(np, Z), k1(Z), rtol=1e-12)
    np.testing.assert_allclose(bessel_k1(np, 0.7), k1(0.7), rtol=1e-12)


def test_jax_meets_scipy():
    with jax.enable_x64(True):
        np.testing.assert_allclose(jax.jit(lambda z: bessel_k1(jnp, z))(Z), k1(Z), rtol=1e-12)


def test_it_vanishes_far_away():
    assert bessel_k1(np, np.array([1e4, 1e300, np.inf])).tolist() == [0, 0, 0]
