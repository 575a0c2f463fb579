paths:
components:
  schemas:
