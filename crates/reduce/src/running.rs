//! Running statistics. Each state is plain numbers, so that callers can keep, merge and finish it.

use bytemuck::Pod;

use crate::{Scalar, values};

pub trait Running<T> {
    type State: Pod + Send;
    const EMPTY: Self::State;
    /// Whether the values give the same state in any order.
    const IS_EXACT: bool;

    fn add(state: Self::State, value: T) -> Self::State;
    fn merge(left: Self::State, right: Self::State) -> Self::State;
}

pub struct Count;

impl<T> Running<T> for Count {
    type State = i64;
    const EMPTY: i64 = 0;
    const IS_EXACT: bool = true;

    #[inline(always)]
    fn add(state: i64, _: T) -> i64 {
        state.wrapping_add(1)
    }

    #[inline(always)]
    fn merge(left: i64, right: i64) -> i64 {
        left.wrapping_add(right)
    }
}

/// Exact for up to 2^31 integers.
pub struct Sum;

impl Sum {
    /// The sum that a state holds.
    pub fn to_f64<T: Scalar>(state: <Self as Running<T>>::State) -> f64
    where
        Self: Running<T>,
    {
        let bytes = bytemuck::bytes_of(&state);
        match T::IS_INTEGER {
            true => values::<i64>(bytes).fold(0, |sum, half| (sum << 32) + i128::from(half)) as f64,
            false => bytemuck::pod_read_unaligned(bytes),
        }
    }
}

macro_rules! sums {
    ($($type:ty),* => $state:ty, $add:expr) => {$(
        impl Running<$type> for Sum {
            type State = $state;
            const EMPTY: $state = 0 as $state;
            const IS_EXACT: bool = <$type>::IS_INTEGER;

            #[inline(always)]
            fn add(state: $state, value: $type) -> $state {
                $add(state, value.into())
            }

            #[inline(always)]
            fn merge(left: $state, right: $state) -> $state {
                $add(left, right)
            }
        }
    )*};
}
sums!(u8, u16, u32, i8, i16, i32 => i64, i64::wrapping_add);
sums!(f32, f64 => f64, <f64 as std::ops::Add>::add);

macro_rules! split_sums {
    ($($type:ty),*) => {$(
        impl Running<$type> for Sum {
            type State = [i64; 2];
            const EMPTY: [i64; 2] = [0; 2];
            const IS_EXACT: bool = true;

            #[inline(always)]
            fn add(state: [i64; 2], value: $type) -> [i64; 2] {
                <Self as Running<$type>>::merge(state, [(value >> 32) as i64, i64::from(value as u32)])
            }

            #[inline(always)]
            fn merge(left: [i64; 2], right: [i64; 2]) -> [i64; 2] {
                [left[0].wrapping_add(right[0]), left[1].wrapping_add(right[1])]
            }
        }
    )*};
}
split_sums!(u64, i64);

/// The greatest value if `MAX`, else the least. A NaN stays.
pub struct Extreme<const MAX: bool>;

impl<T: Scalar, const MAX: bool> Running<T> for Extreme<MAX> {
    type State = T;
    const EMPTY: T = if MAX { T::LEAST } else { T::GREATEST };
    const IS_EXACT: bool = T::IS_INTEGER;

    #[inline(always)]
    fn add(state: T, value: T) -> T {
        let better = if MAX { value > state } else { value < state };
        if better | value.is_nan() { value } else { state }
    }

    #[inline(always)]
    fn merge(left: T, right: T) -> T {
        Self::add(left, right)
    }
}

/// Welford's update and Chan's merge, which stay accurate when the mean is far larger than the spread.
pub struct Moments;

impl<T: Scalar> Running<T> for Moments {
    type State = [f64; 3];
    const EMPTY: [f64; 3] = [0.0; 3];
    const IS_EXACT: bool = false;

    #[inline(always)]
    fn add([count, mean, squares]: [f64; 3], value: T) -> [f64; 3] {
        let (count, step) = (count + 1.0, value.to_f64() - mean);
        let mean = mean + step / count;
        [count, mean, squares + step * (value.to_f64() - mean)]
    }

    #[inline]
    fn merge(left: [f64; 3], right: [f64; 3]) -> [f64; 3] {
        let (count, step) = (left[0] + right[0], right[1] - left[1]);
        let share = right[0] / count.max(1.0);
        [count, left[1] + step * share, left[2] + right[2] + step * left[0] * step * share]
    }
}
