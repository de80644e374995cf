//! Installing the binary away from the checkout.
