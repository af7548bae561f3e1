# two channels
@problemName p
@equalLength true
@classLabel true a 2
@data
1,2,?:4,5,6:a
0.5,1e2,3:7,8,9:2.0
