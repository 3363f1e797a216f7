"""Every name of the op library is there, under each of TensorFlow's spellings."""

import functools
import re

import pytest

import autodiff as tf

# `a_{b,c}` stands for `a_b` and `a_c`.
FAMILIES = {
    "Graph": """
        Graph Operation Tensor TensorShape Dimension DType as_dtype float{16,32,64} int{8,16,32,64}
        uint8 bool string newaxis get_default_graph reset_default_graph name_scope
        Graph.get_name_scope control_dependencies init_scope device colocate_with GraphKeys
        add_to_collection get_collection convert_to_tensor get_static_value constant_value is_tensor
        nest.{flatten,pack_sequence_as,map_structure,assert_same_structure}
        errors.{Op,InvalidArgument,FailedPrecondition,NotFound,OutOfRange,DataLoss,Unknown}Error
    """,
    "Running": """
        Session.{run,make_callable,as_default} InteractiveSession get_default_session ConfigProto
        Tensor.eval Operation.run compat.v1 disable_v2_behavior disable_eager_execution
        executing_eagerly logging.{info,set_verbosity} app.{run,flags}
        test.{is_gpu_available,is_built_with_cuda}
    """,
    "Sources": """
        placeholder placeholder_with_default constant zeros ones fill zeros_like ones_like range
        linspace eye one_hot meshgrid sequence_mask
    """,
    "Arrays": """
        shape shape_n rank size reshape transpose expand_dims squeeze concat stack unstack split
        slice strided_slice Tensor.__getitem__ tile repeat pad reverse reverse_sequence roll
        broadcast_to identity ensure_shape cast to_{float,double,int32,int64} where where_v2
        boolean_mask
    """,
    "Indexing": """
        gather batch_gather gather_nd scatter_nd tensor_scatter_nd_{add,update} dynamic_partition
        dynamic_stitch invert_permutation segment_{sum,mean,max,min,prod}
        unsorted_segment_{sum,mean,max,min} unique unique_with_counts sort argsort searchsorted
        math.bucketize bincount IndexedSlices
    """,
    "Elementwise": """
        add add_n subtract multiply scalar_mul divide div truediv floordiv truncatediv div_no_nan
        mod truncatemod negative reciprocal abs sign square sqrt rsqrt pow exp expm1 log log1p xlogy
        sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh sigmoid log_sigmoid erf
        erfc lgamma lbeta digamma polygamma floor ceil round rint maximum minimum squared_difference
        is_{nan,inf,finite} equal not_equal less less_equal greater greater_equal
        logical_{and,or,not,xor}
    """,
    "Reductions": """
        reduce_{sum,mean,prod,max,min,all,any,logsumexp,variance,std} argmax argmin count_nonzero
        cumsum cumprod norm global_norm clip_by_{value,norm,average_norm,global_norm}
    """,
    "Linear algebra": """
        matmul matvec tensordot einsum cross trace diag diag_part
        matrix_{diag,diag_part,set_diag,band_part,transpose,inverse,determinant}
        matrix_{solve,solve_ls,triangular_solve} linalg.{slogdet,logdet,expm} cholesky
        cholesky_solve self_adjoint_{eig,eigvals} qr svd
    """,
    "Training": """
        train.{,GradientDescent,Momentum,Adagrad,Adadelta,RMSProp,Adam}Optimizer
        train.{exponential,natural_exp,inverse_time,polynomial,cosine,piecewise_constant}_decay
        train.{piecewise_constant,ExponentialMovingAverage} moving_average_variables
        train.{,get_,create_,get_or_create_,assert_}global_step contrib.opt.ScipyOptimizerInterface
    """,
    "nn": """
        nn.{bias_add,bias_add_v1,xw_plus_b,relu,relu6,leaky_relu,elu,selu,softplus,softsign}
        nn.{softmax,log_softmax,softmax_cross_entropy_with_logits_v2,l2_loss,l2_normalize,moments}
        nn.{softmax,sparse_softmax,sigmoid,weighted}_cross_entropy_with_logits
        nn.{batch_normalization,dropout,embedding_lookup,top_k,in_top_k,conv1d,conv2d}
        nn.{conv2d_transpose,depthwise_conv2d,max_pool,avg_pool,lrn}
    """,
    "Sparse": """
        SparseTensor SparseTensorValue
        sparse_{placeholder,reorder,to_dense,tensor_to_dense,tensor_dense_matmul,add,transpose}
        sparse_reduce_{sum,sum_sparse}
    """,
    "Strings": """
        as_string string_join string_split reduce_join strings.{split,regex_replace,format,length}
    """,
    "Random": """
        set_random_seed random_{normal,uniform,shuffle} truncated_normal multinomial
        random.categorical
    """,
    "Effects": """
        group tuple no_op Print print Assert assert_{equal,less,greater,positive,non_negative,rank}
        check_numerics py_func
    """,
    "Variables": """
        Variable get_variable variable_scope get_variable_scope AUTO_REUSE make_template assign
        assign_{add,sub} scatter_{update,add,sub} is_variable_initialized initialize_all_variables
        {global,local,trainable}_variables fixed_size_partitioner
        {global_variables,local_variables,variables,tables}_initializer
        {zeros,ones,constant,random_normal,random_uniform,truncated_normal}_initializer
        {glorot_uniform,glorot_normal,variance_scaling,orthogonal}_initializer
    """,
    "Layers": """
        losses.{Reduction,mean_squared_error,huber_loss,log_loss}
        losses.{softmax,sparse_softmax}_cross_entropy layers.{dense,conv2d,max_pooling2d}
        layers.{flatten,dropout} contrib.layers.{xavier,variance_scaling}_initializer
        contrib.training.HParams contrib.framework.get_name_scope contrib.rnn.{LSTMCell,static_rnn}
    """,
    "Data": """
        data.Dataset.{from_tensor_slices,from_tensors,from_generator,range,zip,map,filter,shuffle}
        data.Dataset.{repeat,batch,take,skip,prefetch} data.make_{one_shot,initializable}_iterator
        data.Iterator.from_structure data.AUTOTUNE data.experimental.AUTOTUNE
        lookup.{experimental.DenseHashTable,ShardedHashTable} contrib.lookup.MutableDenseHashTable
    """,
    "Gradients": """
        gradients hessians stop_gradient custom_gradient RegisterGradient NoGradient
        Graph.gradient_override_map
    """,
}

SPELLINGS = {
    "math.log": "log",
    "math.divide_no_nan": "div_no_nan",
    "math.floormod": "mod",
    "math.reduce_std": "reduce_std",
    "math.top_k": "nn.top_k",
    "math.softplus": "nn.softplus",
    "nn.tanh": "tanh",
    "floor_div": "floordiv",
    "linalg.det": "matrix_determinant",
    "linalg.norm": "norm",
    "random.normal": "random_normal",
    "sparse.reorder": "sparse_reorder",
    "strings.join": "string_join",
    "debugging.Assert": "Assert",
    "debugging.is_nan": "is_nan",
    "debugging.assert_all_finite": "verify_tensor_all_finite",
    "dtypes.cast": "cast",
    "manip.roll": "roll",
    "no_gradient": "NoGradient",
}


def expanded(pattern):
    parts = re.fullmatch(r"(.*)\{(.*)\}(.*)", pattern)
    return [parts[1] + middle + parts[3] for middle in parts[2].split(",")] if parts else [pattern]


def found(name):
    return functools.reduce(getattr, name.split("."), tf)


def is_there(name):
    owner, _, last = name.rpartition(".")
    return hasattr(found(owner) if owner else tf, last)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_name_of_the_family_is_there(family):
    names = [name for pattern in FAMILIES[family].split() for name in expanded(pattern)]
    assert [name for name in names if not is_there(name)] == []


def test_other_spellings_are_the_same_function():
    assert [name for name, same in SPELLINGS.items() if found(name) is not found(same)] == []


def test_a_namespace_says_that_a_name_is_left_out():
    with pytest.raises(AttributeError, match=r"'autodiff\.train'.*'Coordinator'\. Queues"):
        _ = tf.train.Coordinator


@pytest.mark.parametrize("namespace", ["app", "compat", "logging", "random", "sparse", "test"])
def test_every_namespace_says_so(namespace):
    with pytest.raises(AttributeError, match="left out"):
        found(f"{namespace}.only_in_tensorflow")
