import autodiff as tf
from tests.saveables import variable


def test_a_restore_rewinds_seeded_ops_only(sess, prefix):
    used, unused = tf.random_normal([], seed=1), tf.random_normal([], seed=2)
    draws = [used, unused, tf.random_normal([], dtype=tf.float64)]
    saver = tf.train.Saver([variable(1, "v")])
    used.eval()
    saver.save(sess, prefix)
    first = sess.run(draws)
    saver.restore(sess, prefix)
    second = sess.run(draws)
    assert first[:2] == second[:2] and first[2] != second[2]
    assert tf.train.list_variables(prefix) == [("v", [])]


def test_another_programs_counter_does_not_rewind_a_namesake(sess, prefix):
    tf.random_normal([], seed=1)
    tf.train.Saver([variable(1, "v")]).save(sess, prefix)
    with tf.Session(graph=tf.Graph(), backend="numpy") as other:
        noise, saver = tf.random_normal([], seed=2), tf.train.Saver([variable(1, "v")])
        first = noise.eval()
        saver.restore(other, prefix)
        assert noise.eval() != first


def test_a_restore_before_the_model_is_built_goes_on_with_its_draws(prefix):
    def start(saved):
        with tf.Session(graph=tf.Graph(), backend="numpy"):
            tf.set_random_seed(1)
            checkpoint = tf.train.Checkpoint()
            if saved:
                checkpoint.restore(saved).run_restore_ops()
            noise = tf.while_loop(lambda x: x < 3, lambda x: x + tf.random_uniform([]), [0.0])
            return noise.eval(), checkpoint.save(prefix), noise.eval()

    _, saved, following = start(None)
    assert start(saved)[0] == following
