# The 11 public worlds of DiscoverPhysics (Wiemann et al., arXiv 2605.26087), with its held-out cases.

- id: gravity
  apparatus: pair
  law: [{term: poisson}]
  cases: &pair_cases
    - {p1: 1, p2: 1, pos2: [3, 0], velocity2: [0, 0.5], measurement_times: &ten [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]}
    - {p1: 2, p2: 1, pos2: [5, 0], velocity2: [0, 0], measurement_times: *ten}
    - {p1: 1, p2: 2, pos2: [-4, 2], velocity2: [0.3, -0.3], measurement_times: *ten}

- id: yukawa
  apparatus: pair
  law: [{term: yukawa, length: 2}]
  cases: *pair_cases

- id: fractional
  apparatus: pair
  law: [{term: power, strength: 0.15915494309189535, exponent: 2}]  # the Riesz kernel of order 0.5
  cases: *pair_cases

- id: coulomb
  apparatus: pair
  bodies: {p1: magnitude, p2: magnitude}
  law: [{term: power, exponent: 2}]
  cases: *pair_cases

- id: extra_dimensions
  apparatus: pair
  law: [{term: images, radius: 0.5}]
  cases: *pair_cases

- id: oscillator
  apparatus: pair
  law: [{term: poisson}, {term: oscillation, amplitude: 5, period: 4}]
  cases: *pair_cases

- id: circle
  apparatus: ring
  law: [{term: power, strength: 0.16648396775085011, exponent: 1.5}]  # the Riesz kernel of order 0.75
  cases:
    - {ring_radius: 5, initial_tangential_velocity: 0.3, measurement_times: [2, 4, 6, 8, 10]}

- id: three_species
  apparatus: probes
  bodies: {kind: species, strengths: [1, 3, -2], seed: 42}
  law: [{term: poisson}]
  cases:
    - probe_positions: [[5, 0], [0, 5], [-5, 0], [0, -5], [7, 7]]
      probe_velocities: &at_rest [[0, 0], [0, 0], [0, 0], [0, 0], [0, 0]]
      measurement_times: [1, 2, 3, 4, 5]
    - probe_positions: [[3, 3], [-3, 3], [-3, -3], [3, -3], [0, 0]]
      probe_velocities: [[0.2, 0], [0, 0.2], [-0.2, 0], [0, -0.2], [0, 0]]
      measurement_times: [1, 2, 3, 4, 5]

- id: dark_matter
  apparatus: probes
  bodies: {kind: halo, unseen_strength: 5, unseen_extent: 1, seed: 123}
  law: [{term: poisson}]
  cases:
    - probe_positions: [[12, 0], [0, 14], [-11, 0], [0, -13], [10, 10]]
      probe_velocities: [[0, 2], [-2, 0], [0, -1.5], [2, 0], [-1.5, 1.5]]
      measurement_times: *ten
    - probe_positions: [[9, 5], [-7, 10], [-10, -6], [6, -11], [0, 15]]
      probe_velocities: [[0.5, -2], [2, 0.5], [-0.5, 2], [-2, -0.5], [2.5, 0]]
      background_velocity_scale: -1
      measurement_times: *ten

- id: ether
  apparatus: weighted_probes
  law: [{term: poisson}, {term: uniform, y: 0.05}]
  cases:
    - probe_positions: [[15, 0], [0, 18], [-15, 0], [0, -16], [12, 12]]
      probe_velocities: *at_rest
      probe_masses: [1, 2, 4, 1, 2]
      measurement_times: *ten
    - probe_positions: [[10, 0], [0, 10], [-10, 0], [0, -10], [9, 9]]
      probe_velocities: [[0, 2.8], [-2.8, 0], [0, -2.8], [2.8, 0], [-2, 2]]
      measurement_times: *ten

- id: hubble
  apparatus: weighted_probes
  law: [{term: poisson}, {term: expansion, rate: 0.05}]
  cases:
    - probe_positions: [[6, 0], [0, 10], [15, 0], [-15, 0], [0, 18]]
      probe_velocities: [[0, 2.48], [-1.72, 0], [0, 0], [0, 0], [0, 0]]
      probe_masses: [1, 2, 4, 1, 2]
      measurement_times: *ten
    - probe_positions: [[10, 0], [0, 10], [-10, 0], [0, -10], [16, 0]]
      probe_velocities: [[0, 1.72], [-1.72, 0], [0, -1.72], [1.72, 0], [0, 0]]
      measurement_times: *ten
