"""Laptops and other machines that run the client: enrolment, sign-in and health."""
