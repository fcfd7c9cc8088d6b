# Eleven worlds of our own design. They are not the private worlds of DiscoverPhysics.

- id: confinement
  apparatus: pair
  law: [{term: power, strength: 0.5, exponent: 2}, {term: constant, strength: 0.04}]

- id: weak_boost
  apparatus: pair
  law: [{term: power, strength: 0.5, exponent: 2}, {term: low_acceleration, scale: 0.3}]

- id: running
  apparatus: pair
  law: [{term: poisson, strength: 3}, {term: running, rate: -0.7}]

- id: preferred_axis
  apparatus: ring
  law: [{term: poisson}, {term: axis, depth: 0.7, angle: 30}]

- id: two_sides
  apparatus: weighted_probes
  law: [{term: poisson}, {term: gradient, depth: 0.5, width: 6, angle: 120}]

- id: magnetic
  apparatus: pair
  law: [{term: poisson, strength: 2}, {term: gyration, rate: 0.2}]

- id: charges
  apparatus: duo
  law: [{term: power, strength: -0.4, exponent: 1.5}]

- id: chase
  apparatus: duo
  bodies: {signed: false, reaction: -0.5}
  law: [{term: poisson}]

- id: companion
  apparatus: pair
  law: [{term: poisson}, {term: companion, strength: 4, radius: 5, period: 8, angle: 60}]

- id: diffusion
  apparatus: pair
  law: [{term: poisson, strength: 3}, {term: diffusion, diffusivity: 1}]

- id: delay
  apparatus: pair
  law: [{term: poisson}, {term: oscillation, mean: 1, amplitude: 4, period: 8}, {term: retardation, speed: 2}]
