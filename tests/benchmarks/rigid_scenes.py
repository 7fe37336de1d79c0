"""The rigid-body scenes, for Orrery and for its peers. A body is (kind, size, position, lying, density)."""


def cube(position, density=1000):
    return ("box", (1, 1, 1), position, 0, density)


def pyramid(layers=15):
    bodies = [
        cube(((i + layer / 2) * 1.05, (j + layer / 2) * 1.05, layer + 0.5))
        for layer in range(layers)
        for i in range(layers - layer)
        for j in range(layers - layer)
    ]
    return bodies, []


def pile(side=20):
    half = 0.6 * side + 1
    bodies = [("box", (1, 2 * half + 2, 30), (sign * (half + 0.5), 0, 15), 0, 0) for sign in (1, -1)]
    bodies += [("box", (2 * half + 2, 1, 30), (0, sign * (half + 0.5), 15), 0, 0) for sign in (1, -1)]
    shapes = [("sphere", (0.5, 0, 0)), ("box", (0.8, 0.8, 0.8)), ("capsule", (0.3, 0.5, 0))]
    for n in range(10 * side * side):
        layer = n // side**2
        x, y = (1.2 * (k % side - (side - 1) / 2) + 0.1 * (layer % 2) for k in (n // side, n))
        bodies.append((*shapes[n % 3], (x, y, 1 + 1.2 * layer), 0, 1000))
    return bodies, []


def chains():
    bodies = [("capsule", (0.1, 0.3, 0), (n % 30 / 2 + 0.25, n // 30, 20), 1, 1000) for n in range(3000)]
    return bodies, [(n, n - 1 if n % 30 else -1, (n % 30 / 2, n // 30, 20)) for n in range(3000)]


def tower():
    return [cube((0, 0, n + 0.5)) for n in range(20)], []


def heavy():
    return [cube((0, 0, 0.5), 10), cube((0, 0, 1.5))], []


def for_peers(bodies, joints):
    lines = [(kind, *size, *position, lying, density) for kind, size, position, lying, density in bodies]
    lines += [("ball", body, base, *anchor) for body, base, anchor in joints]
    return "\n".join(" ".join(map(str, line)) for line in lines)


def for_orrery(bodies, joints, steps, sleep=False):
    def body(kind, size, position, lying, density):
        fields = {
            "box": {"size": size},
            "sphere": {"radius": size[0]},
            "capsule": {"radius": size[0], "length": size[1]},
        }
        rest = {"density": density} if density else {"fixed": True}
        turned = {"rotation": {"axis": [0, 1, 0], "degrees": 90}} if lying else {}
        return {"shape": {kind: fields[kind]}, "position": position, **rest, **turned}

    return {
        "steps": steps,
        "ground": {},
        "rigid": {"sleep": sleep},
        "bodies": [body(*fields) for fields in bodies],
        "joints": [
            {"a": f"body{a}", "b": f"body{b}" if b >= 0 else "", "anchor": anchor, "ball": {}}
            for a, b, anchor in joints
        ],
    }
