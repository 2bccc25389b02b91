"""Objects in S3 buckets: their names, and the requests for them. The only user of boto3."""
