# The mechanisms from which the ladder's laws are drawn. Each is written as a part of a chamber's file, but:
# - A constant is given as the range that it is drawn from.
# - Every part is proportional to its strength, a. The generator sets that, with either sign unless `sign` is given.
# - `either` gives a name several formulas, each with its words. One of them is drawn.
# Nothing acts when p1, p2 and p3 are all 0. A change here changes every secret's worlds.

- kind: pull
  meaning: Each source attracts the probe, in proportion to its property and to a power of the distance. p2 is a charge that adds to this, or takes from it.
  sign: 1
  constants: {n: [0.4, 1.9], b: [-0.3, 1.2]}
  pull: a * p * (1 + b * p2) * r**-n

- kind: screening
  meaning: Each source has a second force, which the medium screens beyond a short range.
  constants: {reach: [0.7, 1.3]}
  pull: a * p * c * exp(-r / reach) * (1 + reach / r)
  either: &charge
    c:
      "1": It does not depend on p2.
      p2: It is proportional to p2.

- kind: screening
  meaning: The medium screens each source in ripples, so a force alternates in sign with the distance.
  constants: {k: [1.2, 2.6], phase: [0, 3.14]}
  pull: a * p * c * cos(k * (r - 3) + phase) / r
  either: *charge

- kind: screening
  meaning: Each source has a shell of screening charge, which is a ridge or a trough in the potential.
  constants: {radius: [2.2, 4.2], width: [0.7, 1.3]}
  let: {u: (r - radius) / width}
  pull: a * p * c * u * exp(-u**2)
  either: *charge

- kind: dipole
  meaning: Each source is a dipole along one fixed axis.
  constants: {angle: [0, 3.14], n: [1, 2]}
  let: {along: nx * cos(angle) + ny * sin(angle), f: a * p * c * r**-n}
  push: [f * (2 * along * nx - cos(angle)), f * (2 * along * ny - sin(angle))]
  either: *charge

- kind: dipole
  meaning: The sources' field induces a dipole in the probe, in proportion to p2. The dipole follows the field with a lag, and feels its gradient.
  constants: {lag: [0.6, 2.5]}
  let: {along: mx * nx + my * ny, f: a * p * p2 / r**2}
  state:
    mx: {rate: (p1 * nx1 / r1 + p3 * nx3 / r3 - mx) / lag}
    my: {rate: (p1 * ny1 / r1 + p3 * ny3 / r3 - my) / lag}
  push: [f * (2 * along * nx - mx), f * (2 * along * ny - my)]

- kind: dipole
  meaning: The probe is a compass needle, which starts along a fixed axis and turns towards the sources. It is driven along its own direction, in proportion to p2.
  constants: {heading: [-3.14, 3.14], ease: [0.5, 2]}
  let: {ex: p1 * nx1 / r1 + p3 * nx3 / r3, ey: p1 * ny1 / r1 + p3 * ny3 / r3}
  sign: 1
  state:
    phi: {start: heading, rate: ease * (cos(phi) * ey - sin(phi) * ex)}
  push: [a * p2 * cos(phi), a * p2 * sin(phi)]

- kind: three_body
  meaning: Each source shades the probe from the other, or focuses the other on it. The effect is greatest when they lie in one direction.
  constants: {sharpness: [1.5, 4]}
  let: {shade: exp(sharpness * (nx1 * nx3 + ny1 * ny3 - 1))}
  pull: a * p1 * p3 * c * shade / r
  either: *charge

- kind: three_body
  meaning: The two sources together turn the medium, by the cross product of their fields.
  constants: {n: [0.3, 1]}
  let: {f: a * p1 * p3 * c * (nx1 * ny3 - ny1 * nx3) * (r1 * r3)**-n}
  push: [f * (ny3 - ny1), f * (nx1 - nx3)]
  either: *charge

- kind: vortex
  meaning: Each source stirs the medium, which pushes the probe round that source.
  constants: {n: [0.5, 2]}
  let: {f: a * p * c * r**-n}
  push: [f * ny, -f * nx]
  either: *charge

- kind: vortex
  meaning: Each source has a magnetic field, which pushes the probe across its velocity.
  constants: {n: [0.5, 2.5]}
  let: {f: a * p * c * r**-n}
  push: [-f * vy, f * vx]
  either: *charge

- kind: wave
  meaning: Each source sends out a wave, which pulls and pushes in turn.
  constants: {pitch: [0.7, 1.6], k: [0.2, 0.9], phase: [0, 3.14]}
  pull: a * p * c * cos(pitch * (t - 2) - k * (r - 3) + phase) / r
  either: *charge

- kind: wake
  meaning: Each source has an atmosphere, which drags on the probe by a power of its speed.
  sign: 1
  constants: {height: [1.5, 4], m: [0, 1.5]}
  let: {f: a * p * c * exp(-r / height) * (speed + 0.01)**m}
  push: [-f * vx, -f * vy]
  either: *charge

- kind: wake
  meaning: The medium flows past the sources in a fixed direction. Each leaves a wake downstream, which carries the probe along or back.
  constants: {angle: [-3.14, 3.14], width: [1, 2.2]}
  let:
    behind: -r * (nx * cos(angle) + ny * sin(angle))
    aside: r * (nx * sin(angle) - ny * cos(angle))
    f: a * p * c * step(2 * behind) * exp(-(aside / width)**2)
  push: [f * cos(angle), f * sin(angle)]
  either: *charge

- kind: wake
  meaning: The probe leaves a wake that trails it with a lag, and that pushes it at a fixed angle, in proportion to p2.
  constants: {lag: [0.8, 2.5], angle: [0, 3.14]}
  let: {f: a * p2 / (1 + wx**2 + wy**2)}
  state:
    wx: {rate: vx - wx / lag}
    wy: {rate: vy - wy / lag}
  push: [f * (wx * cos(angle) - wy * sin(angle)), f * (wx * sin(angle) + wy * cos(angle))]

- kind: depletion
  meaning: Each source feeds on a medium, which the probe uses up when it is near, in proportion to p2. What has been used changes that source's pull.
  constants: {burn: [1, 4]}
  state:
    used: {rate: burn * p2 * (1 - used) / r**2}
  pull: a * p * used / r

- kind: depletion
  meaning: The probe carries a charge, which rubs off with the distance that it travels. What is left feels a force from each source.
  constants: {loss: [0.4, 1.2], n: [0.5, 1.5]}
  state:
    left: {start: 1, rate: -loss * speed * left}
  pull: a * p * c * left * r**-n
  either: *charge

- kind: memory
  meaning: The probe is charged by each source as it approaches, and discharged as it leaves, with a lag. That charge changes the source's pull.
  constants: {lag: [0.5, 2], n: [0.5, 1.5]}
  state:
    q: {rate: (-vr - q) / lag}
  pull: a * p * c * q * r**-n
  either: *charge

- kind: unseen_body
  meaning: An unseen body acts on the probe in proportion to p2, and is itself pulled by it. It hangs on a spring.
  constants: {home_x: [-3, 3], home_y: [-3, 3], reaction: [0.4, 1.2], spring: [0.2, 0.8]}
  let: {dx: bx - x, dy: by - y, g: p2 / (dx**2 + dy**2 + 2)}
  state:
    bx: {start: home_x, rate: ux}
    by: {start: home_y, rate: uy}
    ux: {rate: spring * (home_x - bx) - reaction * g * dx}
    uy: {rate: spring * (home_y - by) - reaction * g * dy}
  push: [a * g * dx, a * g * dy]

# A part with a window is hidden: it shows in full only where that formula of the settings is near 0.

- kind: resonance
  meaning: Each source drives a resonance of the probe. Its force changes sign across the tuning, and has long, faint tails. At the very centre is a far narrower line, which pushes at a fixed angle to the source.
  constants: {tuning: [0.5, 1.6], width: [0.01, 0.02], line: [0.0008, 0.0014], peak: [0.5, 1], angle: [-3.14, 3.14]}
  let:
    u: (q - tuning) / width
    centre: peak * exp(-((q - tuning) / line)**2)
    inward: a * p / r * (centre * cos(angle) + straight * u / (1 + u**2))
    round: a * p / r * (centre * sin(angle) + (1 - straight) * u / (1 + u**2))
  window: 2 * (q - tuning) / line
  push: [inward * nx + round * ny, inward * ny - round * nx]
  either:
    q:
      p2: It is tuned by p2.
      (p1 + p3) / 2: It is tuned by the sum of the sources' properties.
      p2 * (p1 + p3) / 2: It is tuned by p2 times the sum of the sources' properties.
      2 * p2 / (1 + p1 + p3): It is tuned by p2, whose effect the sources' properties weaken.
    straight:
      "1": It acts along the line to the source.
      "0": It acts round the source.

- kind: threshold
  meaning: When two strong sources are close together, the medium between them breaks down. A force then sets in, which is faint below that threshold.
  constants: {limit: [0.7, 1.2], width: [0.25, 0.4]}
  let:
    u: (p1 * p3 / (1 + x3**2 + y3**2) - limit) / width
    f: a * p * (1 + u / sqrt(1 + u**2)) / r
  window: min(u - 1, 0)
  push: [f * (nx * straight + ny * (1 - straight)), f * (ny * straight - nx * (1 - straight))]
  either:
    straight:
      "1": It acts along the line to the source.
      "0": It acts round the source.
