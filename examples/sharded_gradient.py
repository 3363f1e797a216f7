"""A gradient summed over shards of data, on a Dask cluster. It needs `pip install distributed`.

What `value_and_grad` returns pickles, and is traced and compiled where it lands. Tracing reads the
source of the function, so workers should have this file. The cluster here is two processes on this
machine. For several machines, give `Client` the address of their scheduler.
"""

import numpy as np
from distributed import Client, LocalCluster

import autodiff as ad

FEATURES = 5


def loss(weights, inputs, signs):
    """That of a logistic regression, on one shard."""
    return np.sum(np.logaddexp(0, -signs * (inputs @ weights)))


def random_data(rows=1000):
    random = np.random.default_rng(0)
    inputs = random.normal(size=(rows, FEATURES))
    return inputs, np.sign(inputs @ np.arange(FEATURES) + random.normal(size=rows))


def summed_over(client, function, inputs, signs, shards):
    """A function of the weights alone. The data and the function go to the workers once."""
    remote = client.scatter(function, broadcast=True)
    parts = [client.scatter(np.array_split(array, shards)) for array in (inputs, signs)]

    def total(weights):
        futures = [
            client.submit(lambda f, *arrays: f(*arrays), remote, weights, *shard)
            for shard in zip(*parts, strict=True)
        ]
        return [sum(terms) for terms in zip(*client.gather(futures), strict=True)]

    return total


def local_cluster():
    """Two workers, which listen only on the loopback address."""
    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def main():
    function, (inputs, signs), weights = ad.value_and_grad(loss), random_data(), np.ones(FEATURES)
    with local_cluster() as cluster, Client(cluster) as client:
        value, gradient = summed_over(client, function, inputs, signs, shards=7)(weights)
    print("on the cluster:", value, *gradient)
    value, gradient = function(weights, inputs, signs)
    print("in one process:", value, *gradient)


if __name__ == "__main__":
    main()
